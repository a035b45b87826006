const assert = require('node:assert/strict')
const { once } = require('node:events')
const { test } = require('node:test')
const { Client, Pool } = require('pg')
const Cursor = require('pg-cursor')
const { url, clients, together, crowd, scenarios } = require('./scenarios')

async function connect(options) {
  const client = new Client({ connectionString: url, ...options })
  await client.connect()
  return client
}

scenarios(async () => {
  const client = await connect()
  return { query: async (text) => (await client.query(text)).rows, end: () => client.end() }
})

test('a named statement survives ALTER TABLE unless its result changes', async (t) => {
  const all = await crowd(t, connect)
  const select = (i, columns) => all[i].query({ name: columns, text: `SELECT ${columns} FROM items WHERE id = $1`, values: [i + 1] })
  await together(async (i) => [await select(i, 'name'), await select(i, '*')])
  await all[0].query('ALTER TABLE items ADD price int DEFAULT 7')
  await together(async (i) => {
    assert.deepEqual((await select(i, 'name')).rows, [{ name: `item ${i + 1}` }])
    await assert.rejects(select(i, '*'), { code: '0A000' })
    assert.equal((await all[i].query('SELECT * FROM items WHERE id = $1', [1])).rows[0].price, 7)
  })
})

test('a cursor reads in batches and can stop early', async (t) => {
  const all = await crowd(t, connect)
  await together(async (i) => {
    const cursor = all[i].query(new Cursor('SELECT id FROM items WHERE id > $1 ORDER BY id', [i]))
    for (const first of [1, 101, 201]) assert.equal((await cursor.read(100))[0].id, first + i)
    await cursor.close()
  })
})

test('every listener hears', async (t) => {
  const all = await crowd(t, connect)
  await together((i) => all[i].query('LISTEN jobs'))
  const heard = together((i) => once(all[i], 'notification'))
  await all[0].query("SELECT pg_notify('jobs', $1)", ['wake up'])
  for (const [{ payload }] of await heard) assert.equal(payload, 'wake up')
})

test("a pool's statement_timeout applies to its connections", async (t) => {
  const pool = new Pool({ connectionString: url, max: clients, statement_timeout: 500 })
  t.after(() => pool.end())
  await together(() => assert.rejects(pool.query('SELECT pg_sleep(600)'), { code: '57014' }))
})
