apiVersion: v2
name: sparehost
description: Keeps spare compute hosts reserved, and tells on-call engineers which hosts are protected
type: application
version: 0.1.0
appVersion: "0.1.0"
