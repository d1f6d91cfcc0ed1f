"""`python -m tokenloom`, for when the command is not on the path."""

from tokenloom.cli import main

if __name__ == "__main__":
    main()
