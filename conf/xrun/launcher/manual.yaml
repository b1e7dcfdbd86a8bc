name: manual
