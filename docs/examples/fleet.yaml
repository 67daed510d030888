# A small fleet to try: sparehost plan docs/examples/fleet.yaml
version: 1
flavors:
  - {name: general, vcpus: 8, memoryMB: 32768}
  - {name: hana, vcpus: 64, memoryMB: 1048576, extraSpecs: {"trait:CUSTOM_HANA": required}}
  - {name: gpu, vcpus: 16, memoryMB: 98304, extraSpecs: {"trait:CUSTOM_GPU": required}}
aggregates:
  - {name: hana, metadata: {filter_tenant_id: erp}}
serverGroups:
  - {id: web, policy: anti-affinity}
hosts:
  - {name: node1, zone: az1, capacity: &general {cpu: 128, memory: 1Ti}, labels: {rack: r1}}
  - {name: node2, zone: az1, capacity: *general, labels: {rack: r2}}
  - {name: node3, zone: az1, capacity: *general, labels: {rack: r3}}
  - {name: gpu1, zone: az1, capacity: *general, traits: [CUSTOM_GPU]}
  - {name: hana1, zone: az1, capacity: &large {cpu: 448, memory: 4Ti}, traits: [CUSTOM_HANA], aggregates: [hana]}
  - {name: hana2, zone: az1, capacity: *large, traits: [CUSTOM_HANA], aggregates: [hana]}
vms:
  - {id: web-1, host: node1, flavor: general, project: shop, serverGroup: web}
  - {id: web-2, host: node2, flavor: general, project: shop, serverGroup: web}
  - {id: batch-1, host: node2, flavor: general, project: shop, state: paused}
  - {id: train-1, host: gpu1, flavor: gpu, project: research}
  - {id: db-1, host: hana1, flavor: hana, project: erp}
  - {id: db-2, host: hana1, flavor: hana, project: erp}
  - {id: db-3, host: hana2, flavor: hana, project: erp}
