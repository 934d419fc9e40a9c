"""Cassandra's `.pomdp` and `.mdp` text formats."""

from planning.pomdp.cassandra.read import read_cassandra
from planning.pomdp.cassandra.write import save_cassandra

__all__ = ["read_cassandra", "save_cassandra"]
