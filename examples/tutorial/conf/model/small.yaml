hidden: 4
