"""All that knows Prefect: tracking, the server, forms and artifacts."""
