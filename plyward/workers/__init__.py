"""Runs numbered work, such as games or cells, in processes that are watched.

An executor can neither end a task that hangs nor say what killed a process. So its tasks do no
work themselves: each hands a batch to a child process (`child`), and watches it (`process`).
`dispatch` deals the batches. With no executor, the tasks are threads of the caller.
"""
