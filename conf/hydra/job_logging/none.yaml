{version: 1, root: null, disable_existing_loggers: false}
