current-context: x
contexts: [{name: x, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1", certificate-authority-data: YQ==, tls-server-name: a}}]
users: [{name: u, user: {token: t, client-key-data: YQ==, client-certificate-data: YQ==}}]
