"""Runs training jobs, on a local pool or through Slurm. A job is a folder, so it needs no network and no server."""
