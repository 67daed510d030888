hosts:
- name: overcloud-novacompute-0.region-one.example.org
  zone: az1
  capacity:
    cpu: 128
    memory: 1Ti
  state: up
- name: overcloud-novacompute-1.region-one.example.org
  zone: az1
  capacity:
    cpu: 128
    memory: 1Ti
  state: up
- name: overcloud-novacompute-2.region-one.example.org
  zone: az1
  capacity:
    cpu: 128
    memory: 1Ti
  state: down
- name: overcloud-novacompute-4.region-one.example.org
  zone: az1
  capacity:
    cpu: 128
    memory: 1Ti
- name: overcloud-novacompute-5.region-one.example.org
  zone: az1
  capacity:
    cpu: 128
    memory: 1Ti
- name: overcloud-novacompute-3.region-one.example.org
  zone: az1
  capacity:
    cpu: 128
    memory: 2Ti
vms:
- id: 02492492-4924-9249-2492-492492492492
  host: overcloud-novacompute-5.region-one.example.org
  flavor:
    name: f
    vcpus: 4
    memoryMB: 8192
    extraSpecs:
      capabilities:hypervisor_type: QEMU
  project: 5d1c0a7e4b3f4c2d9e8f7a6b5c4d3e2f
  name: web-1
  rebuilding: false
- id: 04924924-9249-2492-4924-924924924924
  host: overcloud-novacompute-5.region-one.example.org
  flavor:
    name: f
    vcpus: 4
    memoryMB: 8192
    extraSpecs:
      capabilities:hypervisor_type: QEMU
  project: 5d1c0a7e4b3f4c2d9e8f7a6b5c4d3e2f
  name: orders-postgresql-primary-production-eu-central-1a
- id: 06db6db6-db6d-b6db-6db6-db6db6db6db6
  host: overcloud-novacompute-5.region-one.example.org
  flavor:
    name: f
    vcpus: 4
    memoryMB: 8192
    extraSpecs:
      capabilities:hypervisor_type: QEMU
  project: 0f9e8d7c6b5a49382716a5b4c3d2e1f0
  name: "<img src=x onerror=\"alert(1)\"><a href=\"//example.invalid\">\xE9 & \xFC\
    </a>"
- id: 09249249-2492-4924-9249-249249249248
  host: overcloud-novacompute-5.region-one.example.org
  flavor:
    name: f
    vcpus: 4
    memoryMB: 8192
    extraSpecs:
      capabilities:hypervisor_type: QEMU
  project: 5d1c0a7e4b3f4c2d9e8f7a6b5c4d3e2f
  name: =HYPERLINK("http://example.invalid","a|b")
  state: stopped
- id: 0b6db6db-6db6-db6d-b6db-6db6db6db6da
  host: overcloud-novacompute-5.region-one.example.org
  flavor:
    name: f
    vcpus: 4
    memoryMB: 8192
    extraSpecs:
      capabilities:hypervisor_type: QEMU
  project: 0f9e8d7c6b5a49382716a5b4c3d2e1f0
  name: '![x](http://example.invalid/x.png) `sparehost run` *a* | www.example.invalid'
- id: 0db6db6d-b6db-6db6-db6d-b6db6db6db6c
  host: overcloud-novacompute-2.region-one.example.org
  flavor:
    name: f
    vcpus: 4
    memoryMB: 8192
    extraSpecs:
      capabilities:hypervisor_type: QEMU
  project: 5d1c0a7e4b3f4c2d9e8f7a6b5c4d3e2f
  name: mail-1
- id: 0fffffff-ffff-ffff-ffff-fffffffffffe
  host: overcloud-novacompute-3.region-one.example.org
  flavor:
    name: f
    vcpus: 4
    memoryMB: 1572864
    extraSpecs:
      capabilities:hypervisor_type: QEMU
  project: 5d1c0a7e4b3f4c2d9e8f7a6b5c4d3e2f
  name: hana-1
- id: 12492492-4924-9249-2492-492492492490
  host: overcloud-novacompute-5.region-one.example.org
  flavor:
    name: f
    vcpus: 4
    memoryMB: 8192
    extraSpecs:
      capabilities:hypervisor_type: QEMU
  project: 5d1c0a7e4b3f4c2d9e8f7a6b5c4d3e2f
projects:
- id: 5d1c0a7e4b3f4c2d9e8f7a6b5c4d3e2f
  name: shop
- id: 0f9e8d7c6b5a49382716a5b4c3d2e1f0
  name: '@everyone'
