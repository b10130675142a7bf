image: bash
token: none
settings: {}
