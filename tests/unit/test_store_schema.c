#include "unit.h"

#include <string.h>

#include "store/schema.h"

static double number(struct sql *db, const char *name)
{
    return sql_number(db, "SELECT number FROM meta WHERE name = $1", sql_text(name));
}

static void a_migration_is_all_or_nothing(void **state G_GNUC_UNUSED)
{
    const char *steps[] = { schema_steps[0], NULL, NULL, NULL };
    struct sql *db = sqlite_open(":memory:", NULL);
    assert_true(schema_migrate(db, steps, NULL));
    assert_near(number(db, "version"), 1);

    steps[1] = "INSERT INTO meta (name, number) VALUES ('added', 7)";
    steps[2] = "ALTER TABLE missing ADD COLUMN more {BYTES}";
    g_autoptr(GError) broken = NULL, newer = NULL;
    assert_false(schema_migrate(db, steps, &broken));
    assert_contains(broken->message, "missing");
    assert_near(number(db, "version"), 1);
    assert_unknown(number(db, "added"));

    steps[2] = "ALTER TABLE jobs ADD COLUMN more {BYTES}";
    assert_true(schema_migrate(db, steps, NULL) && schema_migrate(db, steps, NULL));
    assert_near(number(db, "version"), 3);
    assert_near(number(db, "added"), 7);

    steps[2] = NULL;
    assert_false(schema_migrate(db, steps, &newer));
    assert_contains(newer->message, "version 3");
    sql_close(db);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(a_migration_is_all_or_nothing) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
