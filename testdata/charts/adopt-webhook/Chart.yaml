# The hook deletes a scratch ConfigMap and the webhook that a controller registered.
apiVersion: v2
name: shop
version: 0.1.0
