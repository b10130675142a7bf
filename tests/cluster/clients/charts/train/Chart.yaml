apiVersion: v2
name: train
version: 1.0.0
