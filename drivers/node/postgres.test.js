const assert = require('node:assert/strict')
const { test } = require('node:test')
const { default: postgres } = require('postgres')
const { url, clients, together, crowd, scenarios } = require('./scenarios')

const connect = () => postgres(url, { max: 1, onnotice() {} })

scenarios(() => {
  const sql = connect()
  return { query: (text) => sql.unsafe(text), end: () => sql.end() }
})

test('a statement is prepared again after ALTER TABLE', async (t) => {
  const all = await crowd(t, connect)
  const item = async (i) => (await all[i]`SELECT * FROM items WHERE id = ${i + 1}`)[0]
  await together(async (i) => assert.equal((await item(i)).name, `item ${i + 1}`))
  await all[0]`ALTER TABLE items ADD price int DEFAULT 7`
  await together(async (i) => assert.equal((await item(i)).price, 7))
})

test('a pool pipelines queries among transactions', async (t) => {
  const sql = postgres(url, { max: clients })
  t.after(() => sql.end())
  await together((i) => sql.begin((sql) => [sql`UPDATE items SET name = 'sold' WHERE id = ${500 + i}`, sql`SELECT 1`]))
  const ids = Array.from({ length: 400 }, (_, n) => n + 1)
  assert.deepEqual(await Promise.all(ids.map(async (id) => (await sql`SELECT id FROM items WHERE id = ${id}`)[0].id)), ids)
  assert.equal((await sql`SELECT id FROM items WHERE name = 'sold'`).length, clients)
})

test('a cursor reads in batches', async (t) => {
  const all = await crowd(t, connect)
  await together(async (i) => {
    let count = 0
    for await (const rows of all[i]`SELECT id FROM items WHERE id > ${i}`.cursor(100)) count += rows.length
    assert.equal(count, 1000 - i)
  })
})

test('every listener hears', async (t) => {
  const all = await crowd(t, connect)
  const heard = await together(() => Promise.withResolvers())
  await together((i) => all[i].listen('jobs', heard[i].resolve))
  await all[0].notify('jobs', 'wake up')
  await together(async (i) => assert.equal(await heard[i].promise, 'wake up'))
})

test('a cancelled query leaves its connection usable', async (t) => {
  const all = await crowd(t, connect)
  await together((i) => all[i]`SELECT 1`)
  await together(async (i) => {
    const query = all[i]`SELECT pg_sleep(600)`.execute()
    setTimeout(() => query.cancel(), 500)
    await assert.rejects(query, { code: '57014' })
    assert.equal((await all[i]`SELECT 1 AS one`)[0].one, 1)
  })
})
