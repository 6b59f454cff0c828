"""What users call: the functions, the result, the estimator, the command line and the report."""
