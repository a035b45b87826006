const assert = require('node:assert/strict')
const { test } = require('node:test')
const Knex = require('knex')
const { url, together, crowd, scenarios } = require('./scenarios')

function connect(pool) {
  const knex = Knex({ client: 'pg', connection: url, pool })
  return { knex, query: async (text) => (await knex.raw(text)).rows, end: () => knex.destroy() }
}

scenarios(() => connect({ min: 1, max: 1 }))

test('concurrent migrations run once', async (t) => {
  const all = await crowd(t, connect)
  const migrations = {
    orders: (knex) => knex.schema.createTable('orders', (table) => table.increments()),
    price: (knex) => knex.schema.alterTable('items', (table) => table.integer('price').defaultTo(7)),
  }
  const migrationSource = {
    getMigrations: async () => Object.keys(migrations),
    getMigrationName: (name) => name,
    getMigration: async (name) => ({ up: migrations[name], down() {} }),
  }
  await all[0].knex.migrate.list({ migrationSource }) // Knex makes its own tables before it has a lock
  await together((i) => all[i].knex('items').where({ id: 1 }).first())
  await together((i) => all[i].knex.migrate.latest({ migrationSource }))
  assert.deepEqual(await all[0].knex('knex_migrations').orderBy('id').pluck('name'), ['orders', 'price'])
  await together(async (i) => assert.equal((await all[i].knex('items').where({ id: 1 }).first()).price, 7))
})

test('a stream reads every row', async (t) => {
  const all = await crowd(t, connect)
  await together(async (i) => assert.equal((await all[i].knex('items').where('id', '>', i).stream().toArray()).length, 1000 - i))
})

test('a timeout cancels its query', async (t) => {
  const all = await crowd(t, connect)
  await together(async (i) => {
    await assert.rejects(all[i].knex.raw('SELECT pg_sleep(600)').timeout(500, { cancel: true }), /Defined query timeout of 500ms exceeded/)
    assert.equal((await all[i].knex('items').first('name').where({ id: 1 })).name, 'item 1')
  })
})
