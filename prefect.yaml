# For `prefect deploy --all`. The flows are named by module, so a worker needs only Cellwright installed.
name: cellwright
pull: []

definitions:
  pool: &pool
    name: cellwright

deployments:
  - { name: cellwright, entrypoint: cellwright.flows.discover.discover, work_pool: *pool }
  - { name: cellwright, entrypoint: cellwright.flows.discover.try_ideas, work_pool: *pool }
  - { name: cellwright, entrypoint: cellwright.flows.associate.confirm, work_pool: *pool }
  - { name: cellwright, entrypoint: cellwright.flows.reprocess.reprocess, work_pool: *pool }
  - { name: cellwright, entrypoint: cellwright.flows.autorun.autorun, work_pool: *pool }
  - { name: cellwright, entrypoint: cellwright.flows.literature.index_literature, work_pool: *pool }
  - { name: cellwright, entrypoint: cellwright.flows.design.design, work_pool: *pool, parameters: { wait: true } }
