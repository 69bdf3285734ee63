"""The mirrors of the run folders in MLflow and Optuna, and the UI."""
