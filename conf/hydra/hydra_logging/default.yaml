version: 1
formatters:
  simple: {format: "[%(asctime)s][HYDRA] %(message)s"}
handlers:
  console: {class: logging.StreamHandler, formatter: simple, stream: "ext://sys.stdout"}
root: {level: INFO, handlers: [console]}
disable_existing_loggers: false
