apiVersion: v2
name: hand-written
version: 0.1.0
