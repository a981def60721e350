"""The exit codes other than 0."""

EXIT_BAD_INPUT, EXIT_NOT_CONVERGED, EXIT_STOPPED = 2, 3, 4
