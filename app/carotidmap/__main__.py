"""`python -m carotidmap` is the `carotidmap` command."""

from carotidmap.cli import program

if __name__ == "__main__":
    program()
