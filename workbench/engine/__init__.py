"""All that a fit of the user's own model runs on. It never imports the study of the paper."""
