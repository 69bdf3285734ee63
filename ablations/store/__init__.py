"""Run folders, which are the truth, and their mirrors in MLflow and Optuna."""
