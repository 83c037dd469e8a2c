// Puts SQLite to work, and prints what it computes.
#include <stdio.h>

#include "sqlite3.h"

static int print_row(void *unused, int count, char **values, char **names) {
  for (int column = 0; column < count; column++)
    printf("%s%c", values[column] ? values[column] : "null", column + 1 < count ? '|' : '\n');
  return 0;
}

int main(void) {
  sqlite3 *database;
  if (sqlite3_open(":memory:", &database))
    return 1;
  int failed = sqlite3_exec(database,
      "create table t(n integer primary key, word text, x real);"
      "with recursive up(n) as (select 1 union all select n + 1 from up where n < 10000)"
      "  insert into t select n, printf('w%04x', n * 7919 % 997), n / 8.0 from up;"
      "create index by_word on t(word);"
      "create table log(n); create trigger note after update on t begin insert into log values (new.n); end;"
      "update t set x = -x where n % 3 = 0; delete from t where word like '%a_';",
      0, 0, 0);
  // Many short statements weigh the parser and the planner against the virtual machine.
  for (int n = 0; n < 500; n++) {
    char query[200];
    sprintf(query, "select a.word, count(*) from t a left join log b on b.rowid = a.n "
                   "where a.n between %d and %d group by 1 order by 2, 1 limit 1", n, n + 5);
    failed |= sqlite3_exec(database, query, n % 100 ? 0 : print_row, 0, 0);
  }
  failed |= sqlite3_exec(database,
      "select count(*), sum(n), total(x), min(word) from t;"
      "select count(*) from t a join t b on a.word = b.word and a.n < b.n;"
      "select n, sum(x) over (order by n rows 2 preceding) from t limit 5;"
      "select json_extract('{\"a\":[1,2.5]}', '$.a[1]'), date('2024-02-28', '+2 days');"
      "alter table t rename column x to y; vacuum; pragma integrity_check;",
      print_row, 0, 0);
  return failed | sqlite3_close(database);
}
