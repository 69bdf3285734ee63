"""The store as MLflow shows it: experiments, runs, summaries, views, and the server of `ui`."""
