"""The science behind Chartsift. It needs no database, and runs alone as `python -m ml`."""
