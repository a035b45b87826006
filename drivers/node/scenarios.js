// What every Node.js driver must do, given a connect() that returns {query(text), end()} for one connection.
const assert = require('node:assert/strict')
const { test } = require('node:test')

const url = process.env.DATABASE_URL
const clients = Number(process.env.CLIENTS)

const together = (work) => Promise.all(Array.from({ length: clients }, (_, i) => work(i)))

// Opens every client's connection, until the test ends.
async function crowd(t, connect) {
  const all = await together(() => connect())
  t.after(() => together((i) => all[i].end()))
  return all
}

function scenarios(connect) {
  test('migrations take turns under an advisory lock', async (t) => {
    const all = await crowd(t, connect)
    await together(async (i) => {
      await all[i].query('SELECT pg_advisory_lock(42)::text')
      await all[i].query('CREATE TABLE IF NOT EXISTS versions (n int PRIMARY KEY)')
      await all[i].query('INSERT INTO versions SELECT count(*) FROM versions')
      assert.equal((await all[i].query('SELECT pg_advisory_unlock(42) AS held'))[0].held, true)
    })
    assert.equal((await all[0].query('TABLE versions')).length, clients)
  })

  test('each connection keeps its own setting', async (t) => {
    const all = await crowd(t, connect)
    await together((i) => all[i].query(`SET app.tenant = ${i}`))
    for (let round = 0; round < 5; round++) {
      await together(async (i) => assert.equal((await all[i].query("SELECT current_setting('app.tenant') AS tenant"))[0].tenant, `${i}`))
    }
  })

  test('statement_timeout ends a query', async (t) => {
    const all = await crowd(t, connect)
    await together((i) => all[i].query('SET statement_timeout = 500'))
    await together((i) => assert.rejects(all[i].query('SELECT pg_sleep(600)::text'), /statement timeout/))
  })
}

module.exports = { url, clients, together, crowd, scenarios }
