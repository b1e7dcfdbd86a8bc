hidden: 24
