{version: 1, root: {level: ERROR}, disable_existing_loggers: true}
