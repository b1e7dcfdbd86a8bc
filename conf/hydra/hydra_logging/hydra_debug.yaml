version: 1
formatters:
  simple: {format: "[%(asctime)s][%(name)s][%(levelname)s] - %(message)s"}
handlers:
  file:
    class: logging.FileHandler
    mode: w
    formatter: simple
    filename: hydra-${hydra.job.name}.log
    delay: true
root: {level: ERROR, handlers: [file]}
loggers: {hydra: {level: DEBUG}}
disable_existing_loggers: false
