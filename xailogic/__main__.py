"""`python -m xailogic`."""

from xailogic.cli import main

if __name__ == "__main__":
    main()
