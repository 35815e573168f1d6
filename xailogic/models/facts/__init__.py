"""Models as facts of answer set programming: writing them, and parsing them back."""
