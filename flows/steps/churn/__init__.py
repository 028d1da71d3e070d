"""The steps of the jobs that fit, apply and review churn models."""
