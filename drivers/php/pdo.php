<?php
// PHP has one thread, so its clients take turns. All stay connected throughout.
declare(strict_types=1);

function expect(mixed $got, mixed $want): void
{
    if ($got !== $want) {
        throw new AssertionError('got ' . json_encode($got) . ', want ' . json_encode($want));
    }
}

function sqlState(callable $work): ?string
{
    try {
        $work();
        return null;
    } catch (PDOException $error) {
        return $error->getCode();
    }
}

$all = array_map(fn () => PDO::connect('pgsql:'), range(1, (int) getenv('CLIENTS')));

echo "migrations take turns under an advisory lock\n";
foreach ($all as $number => $db) {
    $db->prepare('SELECT pg_advisory_lock(?)')->execute([42]);
    $db->beginTransaction();
    $db->exec('CREATE TABLE IF NOT EXISTS versions (n serial PRIMARY KEY)');
    $db->commit();
    foreach ($all as $other) {
        if ($other !== $db) {
            expect($other->query('SELECT pg_try_advisory_lock(42)')->fetchColumn(), false);
        }
    }
    expect($db->query('SELECT pg_advisory_unlock(42)')->fetchColumn(), true);
}

echo "lastInsertId is the connection's own\n";
foreach ($all as $number => $db) {
    $db->prepare('INSERT INTO versions DEFAULT VALUES')->execute();
    expect($db->lastInsertId(), (string) ($number + 1));
}

echo "a statement can be prepared again after ALTER TABLE\n";
$prepare = fn (PDO $db) => $db->prepare('SELECT * FROM items WHERE id = ?');
$selects = array_map($prepare, $all);
foreach ($selects as $number => $select) {
    $select->execute([$number + 1]);
    expect($select->fetchColumn(1), 'item ' . ($number + 1));
}
$all[0]->exec('ALTER TABLE items ADD price int DEFAULT 7');
foreach ($all as $number => $db) {
    expect(sqlState(fn () => $selects[$number]->execute([1])), '0A000');
    $selects[$number] = $select = $prepare($db);
    $select->execute([1]);
    expect($select->fetchColumn(2), 7);
}

echo "a scrollable cursor moves both ways\n";
foreach ($all as $db) {
    $cursor = $db->prepare('SELECT id FROM items ORDER BY id', [PDO::ATTR_CURSOR => PDO::CURSOR_SCROLL]);
    $cursor->execute();
    expect($cursor->fetch(PDO::FETCH_NUM, PDO::FETCH_ORI_LAST), [1000]);
    expect($cursor->fetch(PDO::FETCH_NUM, PDO::FETCH_ORI_PRIOR), [999]);
    unset($cursor);
}

echo "each connection keeps its own setting\n";
foreach ($all as $number => $db) {
    $db->prepare("SELECT set_config('app.tenant', ?, false)")->execute([$number]);
}
foreach ($all as $number => $db) {
    expect($db->query("SELECT current_setting('app.tenant')")->fetchColumn(), (string) $number);
}

echo "every listener hears\n";
foreach ($all as $db) {
    $db->exec('LISTEN jobs');
}
$all[0]->exec("NOTIFY jobs, 'wake up'");
foreach ($all as $db) {
    expect($db->getNotify(PDO::FETCH_ASSOC, 60_000)['payload'], 'wake up');
}

echo "statement_timeout ends a query\n";
foreach ($all as $db) {
    $db->exec('SET statement_timeout = 200');
}
foreach ($all as $db) {
    expect(sqlState(fn () => $db->exec('SELECT pg_sleep(600)')), '57014');
}
