version: 1
flavors: [{name: m1, vcpus: 4, memoryMB: 8192, extraSpecs: {"trait:CUSTOM_X": required}}]
aggregates: [{name: hana, metadata: {filter_tenant_id: "p1,p2"}}]
serverGroups: [{id: web, policy: anti-affinity, maxServerPerHost: 2}]
hosts:
  - &host {name: a, zone: az1, state: down, capacity: {cpu: 128, memory: 1Ti}, hypervisorType: QEMU, traits: [CUSTOM_X],
           aggregates: [hana], allowedProjects: [p1], labels: {rack: r1}, excluded: false}
  - {<<: *host, name: b, state: up}
  - {<<: *host, name: e, state: up}
  - {<<: *host, name: f, state: up}
  - {<<: *host, name: g, state: up}
vms:
  - {id: vm1, host: a, flavor: m1, project: p1, domain: d1, serverGroup: web, imageProperties: {os: x}, state: active}
  - {id: vm2, host: b, flavor: {name: own, vcpus: 1, memoryMB: 512}, project: p1, state: stopped}
reservations:
  - {targetHost: e, sourceHosts: [a, b], phase: in-use, sourceHost: a}
  - {targetHost: f, sourceHosts: [a, b, g], phase: active}
  - {targetHost: g, sourceHosts: [a, b, f], phase: active}
