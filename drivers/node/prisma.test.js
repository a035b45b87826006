const assert = require('node:assert/strict')
const { test } = require('node:test')
const { PrismaPg } = require('@prisma/adapter-pg')
const { PrismaClient } = require('@prisma/client')
const { url, clients, together, crowd, scenarios } = require('./scenarios')

function connect() {
  const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: url, max: 1 }) })
  return { prisma, query: (text) => prisma.$queryRawUnsafe(text), end: () => prisma.$disconnect() }
}

scenarios(connect)

test('queries go on after ALTER TABLE', async (t) => {
  const all = await crowd(t, connect)
  const read = async (i) => assert.equal((await all[i].prisma.item.findUnique({ where: { id: i + 1 } })).name, `item ${i + 1}`)
  await together(read)
  await all[0].query('ALTER TABLE items ALTER name TYPE varchar(50)')
  await together(read)
})

test('an interactive transaction commits or rolls back whole', async (t) => {
  const all = await crowd(t, connect)
  await together(async (i) => {
    await all[i].prisma.$transaction((tx) => tx.item.create({ data: { id: 2000 + i, name: 'new' } }))
    const duplicate = async (tx) => {
      await tx.item.create({ data: { id: 3000 + i, name: 'new' } })
      await tx.item.create({ data: { id: 1, name: 'new' } })
    }
    await assert.rejects(all[i].prisma.$transaction(duplicate), { code: 'P2002' })
  })
  assert.equal(await all[0].prisma.item.count({ where: { name: 'new' } }), clients)
})
