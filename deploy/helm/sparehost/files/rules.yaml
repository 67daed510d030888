# Generated from alerts/rules.yaml by `make generate`.
groups:
  - name: sparehost
    # Rules read the records above them, so they must stay in one group and in this order.
    rules:
      # A restarted exporter or a new leader knows nothing until its first pass. The :held records keep their last
      # values meanwhile, so that no alert resolves only to fire again.
      - record: sparehost:between_plans
        expr: |
          group without (instance, pod) (max_over_time(sparehost_last_good_pass_timestamp_seconds{__SELECTOR__}[1d]) > 0)
          unless group without (instance, pod) (sparehost_last_good_pass_timestamp_seconds{__SELECTOR__} > 0)

      - record: sparehost:zone_frozen:held
        expr: |
          max without (instance, pod) (sparehost_zone_frozen{__SELECTOR__}) == 1
          or (sparehost:zone_frozen:held{__SELECTOR__} and ignoring (zone) sparehost:between_plans{__SELECTOR__})

      # Frozen with over a third of its hosts down: the freeze and the down hosts have one cause.
      - record: sparehost:zone_outage:held
        expr: |
          (
            sparehost:zone_frozen:held{__SELECTOR__}
            and 3 * max without (instance, pod, status) (sparehost_hosts{__SELECTOR__,status="down"})
              > sum without (status) (max without (instance, pod) (sparehost_hosts{__SELECTOR__,status!="excluded"}))
          )
          or (sparehost:zone_outage:held{__SELECTOR__} and ignoring (zone) sparehost:between_plans{__SELECTOR__})

      - record: sparehost:down_host_vms:held
        expr: |
          max without (instance, pod, landing) (sparehost_down_host_vms{__SELECTOR__}) > 0
          or (sparehost:down_host_vms:held{__SELECTOR__} and ignoring (zone, host) sparehost:between_plans{__SELECTOR__})

      - record: sparehost:evacuation_begun:held
        expr: |
          max without (instance, pod) (sparehost_incident_evacuation_begun{__SELECTOR__})
          or (sparehost:evacuation_begun:held{__SELECTOR__} and ignoring (zone, host) sparehost:between_plans{__SELECTOR__})

      # Each `offset __DOWN_HOST_DELAY__` below is the delay of the page for a down host. The chart sets it from alerts.downHostDelay.
      #
      # A *failure* is the hosts of a zone that go down within that delay, and it gets one page. Its name is the time at
      # which its first host went down. That time comes from the exporter, so that a pair of Prometheus servers agrees.
      # A host keeps its failure, or joins one that is younger than the delay, or starts one. An older exporter gives 0.
      - record: sparehost:down_host_failed_at
        expr: |
          (sparehost:down_host_failed_at{__SELECTOR__} and sparehost:down_host_vms:held{__SELECTOR__})
          or 0 * sparehost:down_host_vms:held{__SELECTOR__} + ignoring (host) group_left () (
            (
              max without (host) (sparehost:down_host_failed_at{__SELECTOR__})
              unless max without (host) (sparehost:down_host_failed_at{__SELECTOR__})
                <= max without (host) (sparehost:down_host_failed_at{__SELECTOR__} offset __DOWN_HOST_DELAY__)
            )
            or min without (instance, pod, host) (
              floor(sparehost_incident_start_timestamp_seconds{__SELECTOR__})
              and ignoring (instance, pod) (sparehost:down_host_vms:held{__SELECTOR__} unless sparehost:down_host_failed_at{__SELECTOR__})
            )
          )
          or 0 * sparehost:down_host_vms:held{__SELECTOR__}

      - record: sparehost:down_host_vms:by_failure
        expr: |
          label_replace(count_values without () ("failed_at", sparehost:down_host_failed_at{__SELECTOR__}), "failed_at", "", "failed_at", "0")
          * ignoring (failed_at) group_left () sparehost:down_host_vms:held{__SELECTOR__}

      # The hosts that need a person: no evacuation has begun, or no VM has left for ten minutes.
      # Such a host stays here until a VM leaves, so that an attempt that fails does not end the page and send it again.
      # The two minutes bridge the time in which a new leader has not read Masakari yet.
      - record: sparehost:down_host_waiting
        expr: |
          (
            max_over_time(sparehost:evacuation_begun:held{__SELECTOR__}[2m]) == 0
            or (
              sparehost:down_host_vms:held{__SELECTOR__} >= max_over_time(sparehost:down_host_vms:held{__SELECTOR__}[10m])
              and (count_over_time(sparehost:down_host_vms:held{__SELECTOR__}[11m:1m]) >= 11 or sparehost:down_host_waiting{__SELECTOR__})
            )
          )
          and sparehost:down_host_failed_at{__SELECTOR__} == sparehost:down_host_failed_at{__SELECTOR__} offset __DOWN_HOST_DELAY__

      # An older exporter lacks the first series. The same holds for all that are about maintenance or Masakari.
      - record: sparehost:unprotected_vms:held
        expr: |
          (
            (
              max without (instance, pod) (sparehost_zone_vms_lacking_spare{__SELECTOR__})
              or sum without (status) (max without (instance, pod) (sparehost_vms{__SELECTOR__,status!="excluded"}))
                - max without (instance, pod) (sparehost_protected_vms{__SELECTOR__})
            ) > 0
            unless ignoring (zone) max without (instance, pod) (sparehost_wants_spares{__SELECTOR__}) == 0
          )
          or (sparehost:unprotected_vms:held{__SELECTOR__} and ignoring (zone) sparehost:between_plans{__SELECTOR__})

      # In a busy zone, some host is always without cover for a moment, for example while a VM is resized.
      # These are the zones that have had gaps for 15 minutes, although no single host has.
      - record: sparehost:only_short_gaps
        expr: |
          count_over_time((max without (instance, pod) (sparehost_zone_vms_lacking_spare{__SELECTOR__}) > 0)[15m:1m]) >= 15
          unless ignoring (host)
            count_over_time(group without (instance, pod) (sparehost_vms_lacking_spare{__SELECTOR__})[15m:1m]) >= 15

      # Down hosts and frozen zones have pages of their own. So that they hide no lack of room, the VMs that Nova never
      # evacuates are counted apart.
      - record: sparehost:not_evacuable_vms:held
        expr: |
          sum without (host) (
            max without (instance, pod) (sparehost_not_evacuable_vms{__SELECTOR__})
            unless group without (instance, pod, landing) (sparehost_down_host_vms{__SELECTOR__})
          )
          or (sparehost:not_evacuable_vms:held{__SELECTOR__} and ignoring (zone) sparehost:between_plans{__SELECTOR__})

      - record: sparehost:unplaced_vms:held
        expr: |
          (
            sum without (host) (
              max without (instance, pod) (
                (sparehost_unplaced_vms{__SELECTOR__} - sparehost_maintenance_unplaced_vms{__SELECTOR__} or sparehost_unplaced_vms{__SELECTOR__})
                - (sparehost_not_evacuable_vms{__SELECTOR__} or 0 * sparehost_unplaced_vms{__SELECTOR__})
              ) > 0
              unless group without (instance, pod, landing) (sparehost_down_host_vms{__SELECTOR__})
            )
            unless sparehost:zone_frozen:held{__SELECTOR__}
          )
          or (sparehost:unplaced_vms:held{__SELECTOR__} and ignoring (zone) sparehost:between_plans{__SELECTOR__})

      # In a nearly full zone, room comes and goes with each VM. With `for`, its alert would flap, or never fire.
      # So this starts after 30 bad minutes within an hour, and ends after 30 good ones in a row.
      - record: sparehost:unplaced_vms:lasting
        expr: |
          (sparehost:unplaced_vms:held{__SELECTOR__} and count_over_time(sparehost:unplaced_vms:held{__SELECTOR__}[1h:1m]) >= 30)
          or (
            (sparehost:unplaced_vms:held{__SELECTOR__} or max_over_time(sparehost:unplaced_vms:held{__SELECTOR__}[30m]))
            and sparehost:unplaced_vms:lasting{__SELECTOR__}
          )

      # The zone can grow by less than 5%, even in the flavor of which most fit. That ends at 7%, so that it does not flap.
      # It does not start while a maintenance or a failure takes room.
      - record: sparehost:room_low
        expr: |
          (
            max without (instance, pod, flavor) (sparehost_headroom_vms{__SELECTOR__})
              < 0.05 * sum without (status) (max without (instance, pod) (sparehost_vms{__SELECTOR__,status!="excluded"}))
            unless max without (instance, pod) (sparehost_maintenance_hosts{__SELECTOR__}) > 0
            unless ignoring (host) sparehost:down_host_vms:held{__SELECTOR__}
            unless sparehost:zone_frozen:held{__SELECTOR__}
          )
          or (
            (max without (instance, pod, flavor) (sparehost_headroom_vms{__SELECTOR__}) or sparehost:room_low{__SELECTOR__})
            and sparehost:room_low{__SELECTOR__}
            and group without (instance, pod, flavor) (last_over_time(sparehost_headroom_vms{__SELECTOR__}[1d]))
            unless max without (instance, pod, flavor) (sparehost_headroom_vms{__SELECTOR__})
              >= 0.07 * sum without (status) (max without (instance, pod) (sparehost_vms{__SELECTOR__,status!="excluded"}))
          )

      - record: sparehost:partition_without_spare:held
        expr: |
          group without (instance, pod) (
            sparehost_partition_tolerated_failures{__SELECTOR__} == 0 and sparehost_partition_wanted_spares{__SELECTOR__} > 0
            unless sparehost_partition_vms{__SELECTOR__} == 0
            unless sparehost_partition_uncovered_by_maintenance{__SELECTOR__} == 1
          )
          or (sparehost:partition_without_spare:held{__SELECTOR__} and ignoring (zone, partition) sparehost:between_plans{__SELECTOR__})

      - record: sparehost:booking_short:held
        expr: |
          group without (instance, pod) (
            (
              sparehost_booking_degraded{__SELECTOR__} == 1
              unless sparehost_booking_missing_hosts{__SELECTOR__}
                <= ignoring (booking) group_left () (sparehost_partition_spares_in_maintenance{__SELECTOR__} > 0)
            )
            or (
              sparehost_booking_missing_spares{__SELECTOR__} > 0 and sparehost_booking_start_timestamp_seconds{__SELECTOR__} <= time()
              unless sparehost_booking_missing_spares{__SELECTOR__}
                <= ignoring (booking) group_left () sparehost_partition_spares_in_maintenance{__SELECTOR__}
            )
          )
          or (sparehost:booking_short:held{__SELECTOR__} and ignoring (zone, partition, booking) sparehost:between_plans{__SELECTOR__})

      - record: sparehost:misplaced_spares:held
        expr: |
          max without (instance, pod) (
            sparehost_misplaced_spares{__SELECTOR__} - sparehost_maintenance_misplaced_spares{__SELECTOR__} or sparehost_misplaced_spares{__SELECTOR__}
          ) > 0
          or (sparehost:misplaced_spares:held{__SELECTOR__} and ignoring (zone) sparehost:between_plans{__SELECTOR__})

      - record: sparehost:violated_pools:held
        expr: |
          max without (instance, pod) (sparehost_violated_pools{__SELECTOR__}) > 0
          or (sparehost:violated_pools:held{__SELECTOR__} and sparehost:between_plans{__SELECTOR__})

      - record: sparehost:write_problem:held
        expr: |
          max without (instance, pod) (sparehost_problem{__SELECTOR__,symptom=~"failing-writes|foreign-reservations|contested"}) == 1
          or (sparehost:write_problem:held{__SELECTOR__} and ignoring (symptom) sparehost:between_plans{__SELECTOR__})

      - record: sparehost:spares_not_held:held
        expr: |
          max without (instance, pod, symptom) (sparehost_problem{__SELECTOR__,symptom="spares-not-held"}) == 1
          or (sparehost:spares_not_held:held{__SELECTOR__} and sparehost:between_plans{__SELECTOR__})

      - record: sparehost:maintenance_overdue:held
        expr: |
          max without (instance, pod) (sparehost_maintenance_overdue{__SELECTOR__}) == 1
          or (sparehost:maintenance_overdue:held{__SELECTOR__} and ignoring (zone, host) sparehost:between_plans{__SELECTOR__})

      # The value says which: 1 it cannot be read, 2 it cannot be kept in step.
      # A credential that could never read Masakari is no fault, so the first needs a good reading within a week.
      - record: sparehost:masakari_problem:held
        expr: |
          group without (instance, pod) (sparehost_masakari_readable{__SELECTOR__} == 0)
            and max without (instance, pod) (max_over_time(sparehost_masakari_readable{__SELECTOR__}[7d])) == 1
          or 2 * group without (instance, pod, fault) (sparehost_masakari_findings{__SELECTOR__,fault="not-in-step"} > 0)
          or (sparehost:masakari_problem:held{__SELECTOR__} and sparehost:between_plans{__SELECTOR__})

      # The last audit also stands while Masakari cannot be read.
      - record: sparehost:masakari_hosts_at_risk:held
        expr: |
          count without (host) (group without (instance, pod) (sparehost_masakari_host_at_risk{__SELECTOR__}))
          or (
            sparehost:masakari_hosts_at_risk:held{__SELECTOR__}
            and ignoring (zone, risk) (sparehost:between_plans{__SELECTOR__} or sparehost:masakari_problem:held{__SELECTOR__} == 1)
          )

      # One series for each installation whose verdicts are not current, so that a change of cause is no new page.
      # Its value is the cause: 1 no exporter, 2 no leader, 3 nothing can be read, 4 no pass completes.
      - record: sparehost:stall_cause
        expr: |
          (
            group without (instance, pod) (max_over_time(sparehost_leader{__SELECTOR__}[1d]) or up{__SELECTOR__} == 0)
            unless group without (instance, pod) (sparehost_leader{__SELECTOR__})
          )
          or (absent_over_time(sparehost_leader{__SELECTOR__}[1d]) unless on () up{__SELECTOR__} == 0)
          # With SQLite there are no replicas, so no other exporter with the same labels stands in for it.
          or group without (instance, pod) (
            up{__SELECTOR__} == 0
            and ignoring (mode, inventory, scheduler, store) max_over_time(sparehost_exporter_info{__SELECTOR__,store="sqlite"}[1d])
          )
          or 2 + (max without (instance, pod) (sparehost_leader{__SELECTOR__}) == 0)
          or 3 * group without (instance, pod, symptom) (
            sparehost_problem{__SELECTOR__,symptom=~"inventory-unreadable|store-unreadable"} == 1
          )
          or 4 * group without (instance, pod, symptom) (sparehost_problem{__SELECTOR__,symptom="stalled"} == 1)
          # The exporter counts from its own start. This counts across restarts and changes of leader.
          or 4 * group without (instance, pod) (
            time() - (
              max without (instance, pod) (max_over_time(sparehost_last_good_pass_timestamp_seconds{__SELECTOR__}[1d])) > 0
              or min without (instance, pod) (min_over_time(sparehost_start_timestamp_seconds{__SELECTOR__}[1d]))
            )
            > 3 * max without (instance, pod) (sparehost_pass_interval_seconds{__SELECTOR__})
            + 2 * max without (instance, pod) (
              sum without (step) (max_over_time(sparehost_pass_step_duration_seconds{__SELECTOR__}[1h]))
            )
          )

      # These two count the VMs that would stay down, and those of which that is not known. A stall leaves no series.
      # An alert's text looks up the series that has the alert's own labels. There, `+ 0` drops the name from the labels.
      - record: sparehost:vms_in_doubt
        expr: |
          max without (instance, pod) (sparehost_zone_unplaced_vms{__SELECTOR__} + sparehost_unchecked_vms{__SELECTOR__})
          unless ignoring (zone) sparehost:stall_cause{__SELECTOR__}

      - record: sparehost:down_host_vms_in_doubt
        expr: |
          sum without (host) (
            sparehost:down_host_vms:by_failure{__SELECTOR__}
            - ignoring (failed_at) group_left () max without (instance, pod) (sparehost_down_host_recoverable_vms{__SELECTOR__})
          )
          unless ignoring (zone, failed_at) sparehost:stall_cause{__SELECTOR__}

      - alert: SparehostStalled
        expr: sparehost:stall_cause{__SELECTOR__}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: sparehost no longer knows which hosts are protected
          description: >-
            {{ if eq $value 1.0 }}No exporter answers.
            {{- else if eq $value 2.0 }}No replica holds the lease.
            {{- else if eq $value 3.0 }}The exporter cannot read the inventory or the store.
            {{- else }}No pass has completed for three intervals, or the exporter hangs.
            {{- end }} The stored reservations stay, but a host that shows as protected may not be.
          runbook_url: __RUNBOOK_URL__/SparehostStalled.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/troubleshooting?symptom=stalled'

      # The texts list the hosts whose other labels are the alert's own. A template cannot add, so it counts with a tally.
      # When an outage ends, its hosts take a moment to come back.
      - alert: SparehostVMsOnDownHost
        expr: |
          sum without (host) (sparehost:down_host_vms:by_failure{__SELECTOR__})
          and group without (host) (sparehost:down_host_vms:by_failure{__SELECTOR__} and ignoring (failed_at) sparehost:down_host_waiting{__SELECTOR__})
          unless ignoring (failed_at) max_over_time(sparehost:zone_outage:held{__SELECTOR__}[1m])
        labels:
          severity: critical
        annotations:
          summary: >-
            VMs on down hosts in {{ $labels.zone }}: {{ $value }}. Hosts:
            {{- $own := "" }}{{ range $k, $v := $labels }}{{ $own = printf "%s%s%q" $own $k $v }}{{ end }}
            {{- $tally := "" }}{{ range query "sparehost:down_host_vms:by_failure + 0" | sortByLabel "host" }}
            {{- $its := "" }}{{ range $k, $v := .Labels }}{{ if ne $k "host" }}{{ $its = printf "%s%s%q" $its $k $v }}{{ end }}{{ end }}
            {{- if eq $its $own }}{{ if lt (len $tally) 5 }}{{ if $tally }},{{ end }} {{ .Labels.host }}
            {{- else if eq (len $tally) 5 }} and more{{ end }}{{ $tally = print $tally "x" }}{{ end }}{{ end }}
          description: >-
            Number of VMs on down hosts: {{ $value }}. By host:
            {{- $own := "" }}{{ range $k, $v := $labels }}{{ $own = printf "%s%s%q" $own $k $v }}{{ end }}
            {{- $tally := "" }}{{ range query "sparehost:down_host_vms:by_failure + 0" | sortByLabel "host" }}
            {{- $its := "" }}{{ range $k, $v := .Labels }}{{ if ne $k "host" }}{{ $its = printf "%s%s%q" $its $k $v }}{{ end }}{{ end }}
            {{- if eq $its $own }}{{ if lt (len $tally) 40 }}{{ if $tally }},{{ end }} {{ .Labels.host }} ({{ .Value }})
            {{- else if eq (len $tally) 40 }} and more{{ end }}{{ $tally = print $tally "x" }}{{ end }}{{ end }}.
            No evacuation has begun, or it is stuck.
            The VMs stay down until their host comes back, or until you power it off and evacuate it.
            {{- range query "sparehost:down_host_vms_in_doubt + 0" }}{{ if eq (print .Labels) (print $labels) }}
            {{ if eq .Value 0.0 }}The command sparehost evacuate has a place for each of them.
            {{- else }}Number of them that may find no place: {{ .Value }}.
            {{- end }}{{ end }}{{ end }}
          runbook_url: __RUNBOOK_URL__/SparehostVMsOnDownHost.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/?zone={{ urlquery $labels.zone }}'

      # After five minutes. In an outage it replaces the page for the down hosts, so then it comes as soon as that would.
      - alert: SparehostZoneFrozen
        expr: |
          sparehost:zone_frozen:held{__SELECTOR__} + 0
          and (
            count_over_time(sparehost:zone_frozen:held{__SELECTOR__}[6m:1m]) >= 6
            or max_over_time(sparehost:zone_outage:held{__SELECTOR__}[6m]) and ignoring (host) max_over_time(sparehost:down_host_waiting{__SELECTOR__}[6m])
          )
        labels:
          severity: critical
        annotations:
          summary: Zone {{ $labels.zone }} is frozen because too much changed at once
          description: >-
            Over half of the zone's hosts are down, have vanished or would lose their spare, or over half of its VMs have
            vanished. This is a large outage or wrong data. sparehost changes no reservation there until the cause ends
            or you accept the change. In an outage, you get no other page for the VMs on the down hosts.
            {{- range query "sum without (host) (sparehost:down_host_vms:held)" }}{{ if eq (print .Labels) (print $labels) }}
            Number of VMs on down hosts: {{ .Value }}. By host:
            {{- $own := "" }}{{ range $k, $v := $labels }}{{ $own = printf "%s%s%q" $own $k $v }}{{ end }}
            {{- $tally := "" }}{{ range query "sparehost:down_host_vms:held + 0" | sortByLabel "host" }}
            {{- $its := "" }}{{ range $k, $v := .Labels }}{{ if ne $k "host" }}{{ $its = printf "%s%s%q" $its $k $v }}{{ end }}{{ end }}
            {{- if eq $its $own }}{{ if lt (len $tally) 40 }}{{ if $tally }},{{ end }} {{ .Labels.host }} ({{ .Value }})
            {{- else if eq (len $tally) 40 }} and more{{ end }}{{ $tally = print $tally "x" }}{{ end }}{{ end }}.
            {{- end }}{{ end }}
          runbook_url: __RUNBOOK_URL__/SparehostZoneFrozen.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/troubleshooting?symptom=frozen'

      # A cluster that is away fails writes too, and SparehostStalled pages for that.
      - alert: SparehostReconcileErrors
        expr: |
          (
            group without (symptom) (sparehost:write_problem:held{__SELECTOR__,symptom="failing-writes"})
            or sum without (instance, pod, op) (increase(cortex_failover_host_reservations_errors_total{__SELECTOR__}[5m])) >= 10
          )
          unless (sparehost:stall_cause{__SELECTOR__} <= 3 and sparehost:stall_cause{__SELECTOR__} offset 5m)
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: sparehost cannot write to its store
          description: Writes have failed for 15 minutes. sparehost cannot replace a spare that fails or is used.
          runbook_url: __RUNBOOK_URL__/SparehostReconcileErrors.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/troubleshooting?symptom=failing-writes'

      # The value says which: 1 foreign, 2 contested.
      - alert: SparehostSecondWriter
        expr: |
          group without (symptom) (sparehost:write_problem:held{__SELECTOR__,symptom="foreign-reservations"})
          or 2 * group without (symptom) (sparehost:write_problem:held{__SELECTOR__,symptom="contested"})
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: Something other than sparehost writes failover host reservations
          description: >-
            {{ if eq $value 1.0 }}Some reservations belong to another controller, so sparehost writes none at all.
            {{- else }}Something keeps changing sparehost's reservations, so it repairs them only every ten minutes.
            {{- end }} Hosts can lose their spares.
          runbook_url: __RUNBOOK_URL__/SparehostSecondWriter.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/troubleshooting?symptom={{ if eq $value 1.0 }}foreign-reservations{{ else }}contested{{ end }}'

      # This and the next are causes. If they last, SparehostStalled pages.
      - alert: SparehostAborting
        expr: |
          sum without (instance, pod, reason) (increase(cortex_failover_host_calculation_aborts_total{__SELECTOR__}[5m])) >= 2
          or max without (instance, pod, symptom) (sparehost_problem{__SELECTOR__,symptom="aborting"}) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: sparehost's planning passes keep stopping with an error
          description: The inventory or the scheduler has been failing for ten minutes. The last plan stays in force.
          runbook_url: __RUNBOOK_URL__/SparehostAborting.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/troubleshooting?symptom=aborting'

      # A 400 is an answer about one kind of VM, and shows as the reason vm-rejected.
      - alert: SparehostSchedulerErrors
        expr: |
          (
            sum without (instance, pod, status) (
              increase(cortex_failover_host_scheduler_requests_total{__SELECTOR__,status!~"200|400"}[10m])
            ) >= 5
          )
          / sum without (instance, pod, status) (increase(cortex_failover_host_scheduler_requests_total{__SELECTOR__}[10m]))
          > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The scheduler often fails to answer sparehost
          description: '{{ humanizePercentage $value }} of the requests in the last ten minutes failed or timed out.'
          runbook_url: __RUNBOOK_URL__/SparehostSchedulerErrors.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/troubleshooting?symptom=scheduler-errors'

      - alert: SparehostVMsWouldStayDown
        expr: sparehost:unplaced_vms:lasting{__SELECTOR__}
        labels:
          severity: warning
        annotations:
          summary: Some VMs in {{ $labels.zone }} would stay down if their host failed
          description: >-
            These VMs run now. If their host fails, no other host can take them.
            Number of such VMs, on all hosts of the zone together: {{ $value }}.
          runbook_url: __RUNBOOK_URL__/SparehostVMsWouldStayDown.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/unprotected?zone={{ urlquery $labels.zone }}&recovery=short'

      - alert: SparehostRoomLow
        expr: sparehost:room_low{__SELECTOR__}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Zone {{ $labels.zone }} is running out of room for a failure
          description: >-
            If the zone gets many more VMs, some would stay down when a host fails.
            Number of VMs that still fit, in the common flavor of which most fit: {{ $value }}.
          runbook_url: __RUNBOOK_URL__/SparehostRoomLow.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/advice'

      # It is an alert of its own, so that it can be switched off where such VMs are accepted.
      - alert: SparehostVMsNotEvacuable
        expr: sparehost:not_evacuable_vms:held{__SELECTOR__}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Some VMs in {{ $labels.zone }} cannot be evacuated
          description: >-
            If their host fails, these VMs stay down however much room there is, for example because they have a vTPM or
            local disks. Number of such VMs: {{ $value }}.
          runbook_url: __RUNBOOK_URL__/SparehostVMsNotEvacuable.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/unprotected?zone={{ urlquery $labels.zone }}&recovery=short'

      - alert: SparehostPartitionWithoutSpare
        expr: sparehost:partition_without_spare:held{__SELECTOR__} unless ignoring (partition) sparehost:zone_frozen:held{__SELECTOR__}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Partition {{ $labels.partition }} in {{ $labels.zone }} has no ready spare
          description: >-
            For an hour, at least one host in this partition has had no ready spare to take its VMs.
            They may still come back in the free room of other hosts. SparehostVMsWouldStayDown fires if they would not.
          runbook_url: __RUNBOOK_URL__/SparehostPartitionWithoutSpare.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/partition?id={{ urlquery $labels.partition }}'

      - alert: SparehostVMsUnprotected
        expr: sparehost:unprotected_vms:held{__SELECTOR__} + 0 unless sparehost:zone_frozen:held{__SELECTOR__} unless sparehost:only_short_gaps{__SELECTOR__}
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: Some VMs in {{ $labels.zone }} are not protected
          description: >-
            For two hours there have been VMs that no ready spare would take. Number of VMs: {{ $value }}.
            {{- range query "sparehost:vms_in_doubt + 0" }}{{ if eq (print .Labels) (print $labels) }}
            {{ if eq .Value 0.0 }}After one failure they would all come back in free room, but nothing holds that room.
            {{- else }}Number of them that may not come back in free room either: {{ .Value }}.
            {{- end }}{{ end }}{{ end }}
          runbook_url: __RUNBOOK_URL__/SparehostVMsUnprotected.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/unprotected?zone={{ urlquery $labels.zone }}'

      - alert: SparehostMonitorFailing
        expr: max without (instance, pod, symptom) (sparehost_problem{__SELECTOR__,symptom="monitor-failing"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: sparehost does not receive Nova's notifications
          description: If a host is forced down or disabled, sparehost notices only at the next poll or pass.
          runbook_url: __RUNBOOK_URL__/SparehostMonitorFailing.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/troubleshooting?symptom=monitor-failing'

      - alert: SparehostNovaErrors
        expr: max without (instance, pod, symptom) (sparehost_problem{__SELECTOR__,symptom="nova-errors"}) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: sparehost cannot hold or drain spares
          description: sparehost's requests to Nova have failed for 30 minutes. Spares may get new VMs, or keep their old ones.
          runbook_url: __RUNBOOK_URL__/SparehostNovaErrors.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/troubleshooting?symptom=nova-errors'

      - alert: SparehostSparesNotHeld
        expr: sparehost:spares_not_held:held{__SELECTOR__}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Cortex does not keep new VMs off the spares
          description: >-
            Nova can place a new VM on a spare at any time. The hosts that rely on that spare are then no longer protected.
          runbook_url: __RUNBOOK_URL__/SparehostSparesNotHeld.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/troubleshooting?symptom=spares-not-held'

      - alert: SparehostMaintenanceOverdue
        expr: sparehost:maintenance_overdue:held{__SELECTOR__}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The maintenance of {{ $labels.host }} in {{ $labels.zone }} is overdue
          description: >-
            The host has been in maintenance for longer than --maintenance-limit, so its partition no longer waits for it.
            When it is back, end the maintenance with sparehost maintain --done.
          runbook_url: __RUNBOOK_URL__/SparehostMaintenanceOverdue.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/host?name={{ urlquery $labels.host }}'

      - alert: SparehostMasakariWouldFail
        expr: |
          sum without (risk) (sparehost:masakari_hosts_at_risk:held{__SELECTOR__,risk!="no-segment"}) unless sparehost:zone_frozen:held{__SELECTOR__}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Masakari would not bring back all VMs of some hosts in {{ $labels.zone }}
          description: >-
            These hosts are in a segment. If one fails, Masakari does nothing, sends its VMs to a host that cannot take them,
            or rebuilds them with blank disks. Number of hosts: {{ $value }}.
          runbook_url: __RUNBOOK_URL__/SparehostMasakariWouldFail.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/masakari'

      # It is an alert of its own, so that it can be switched off where hosts are left out on purpose.
      - alert: SparehostMasakariHostsMissing
        expr: |
          sum without (risk) (sparehost:masakari_hosts_at_risk:held{__SELECTOR__,risk="no-segment"}) unless sparehost:zone_frozen:held{__SELECTOR__}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Some hosts in {{ $labels.zone }} are in no segment of Masakari
          description: >-
            Other hosts of this zone are in a segment. If one of these fails, its VMs stay down until someone evacuates it.
            Number of hosts: {{ $value }}.
          runbook_url: __RUNBOOK_URL__/SparehostMasakariHostsMissing.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/masakari?outcome=ignored'

      - alert: SparehostMasakariErrors
        expr: sparehost:masakari_problem:held{__SELECTOR__}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: sparehost cannot read Masakari or keep it in step
          description: >-
            {{ if eq $value 1.0 }}Masakari cannot be read. If it is down, it recovers no host.
            {{- else }}Masakari's segments do not follow the plan, so it may send VMs to the wrong host.
            {{- end }}
          runbook_url: __RUNBOOK_URL__/SparehostMasakariErrors.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/masakari'

      - alert: SparehostBookingShort
        expr: sparehost:booking_short:held{__SELECTOR__} unless ignoring (booking, partition) sparehost:zone_frozen:held{__SELECTOR__}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Booking {{ $labels.booking }} in {{ $labels.zone }} has too few ready spares
          description: The booking has too few hosts, or its window has started and some of its spares are not ready.
          runbook_url: __RUNBOOK_URL__/SparehostBookingShort.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/spares'

      # The count is stored, so a new leader carries it on. increase() would miss a rise at the change.
      - alert: SparehostDrainsFailing
        expr: |
          max without (instance, pod) (max_over_time(sparehost_spare_terminal_failures_total{__SELECTOR__}[1d]))
          - min without (instance, pod) (min_over_time(sparehost_spare_terminal_failures_total{__SELECTOR__}[1d])) >= 2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Drains keep failing in partition {{ $labels.partition }}
          description: 'Number of spares that sparehost failed to empty within the last day: {{ $value }}.'
          runbook_url: __RUNBOOK_URL__/SparehostDrainsFailing.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/spares'

      - alert: SparehostSparesMisplaced
        expr: sparehost:misplaced_spares:held{__SELECTOR__} unless sparehost:zone_frozen:held{__SELECTOR__}
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: Spares in {{ $labels.zone }} are in the wrong failure domain
          description: 'For six hours there have been spares in a domain that is unavailable or has too many. Number of spares: {{ $value }}.'
          runbook_url: __RUNBOOK_URL__/SparehostSparesMisplaced.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/domains'

      - alert: SparehostPoolsViolated
        expr: sparehost:violated_pools:held{__SELECTOR__}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: One failure would take down too many members of a server group
          description: 'Number of server groups with more members on one host or in one domain than they may lose: {{ $value }}.'
          runbook_url: __RUNBOOK_URL__/SparehostPoolsViolated.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/pools'

      - alert: SparehostSeveralLeaders
        expr: sum without (instance, pod) (sparehost_leader{__SELECTOR__}) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot tell sparehost installations apart
          description: '{{ $value }} leaders have the same labels, so a healthy one can hide the failure of another.'
          runbook_url: __RUNBOOK_URL__/SparehostSeveralLeaders.md
          dashboard_url: '{{ or $labels.dashboard_url "__DASHBOARD_URL__" }}/'
