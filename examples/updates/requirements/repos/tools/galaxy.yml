namespace: example
name: tools
version: 1.0.0
readme: about.txt
authors: [Example]
