"""HTML, plots and text made from plain data, for the app, notebooks, reports and terminals."""
