"""The page on a server, and the server that ``limitlab serve`` runs."""
