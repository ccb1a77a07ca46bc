global: {imageRegistry: "", imagePullSecrets: []}
tls: {external: false, secret: ""}
persistence: {deleteOnUninstall: false, store: orders}
