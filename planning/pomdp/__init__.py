"""Partially observable problems: tables, beliefs, offline solvers and their policies."""
