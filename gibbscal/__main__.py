"""The entry point of `python -m gibbscal`."""

from gibbscal.cli import main

if __name__ == "__main__":
    main()
