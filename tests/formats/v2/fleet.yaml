version: 1
flavors: [{name: m1, vcpus: 4, memoryMB: 8192}]
hosts:
  - {name: a, zone: az1, capacity: &size {cpu: 128, memory: 1Ti}, labels: {rack: r1}}
  - {name: b, zone: az1, capacity: *size, labels: {rack: r1}}
  - {name: c, zone: az1, capacity: *size, labels: {rack: r2}}
  - {name: d, zone: az1, capacity: *size, labels: {rack: r2}}
  - {name: e, zone: az1, capacity: *size, labels: {rack: row 3/left}}
vms:
  - {id: vm-a, host: a, flavor: m1}
  - {id: vm-b, host: b, flavor: m1}
  - {id: vm-c, host: c, flavor: m1}
  - {id: vm-d, host: d, flavor: m1}
