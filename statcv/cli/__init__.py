"""The ``statcv`` command. Only a command that runs imports the library, so help is quick."""

from statcv.cli.commands import main

__all__ = ["main"]
