"""What an experiment is: immutable descriptions, checked when made, that compute nothing."""
