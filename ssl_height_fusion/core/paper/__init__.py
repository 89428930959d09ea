"""De Croon's published method, and its theory."""
