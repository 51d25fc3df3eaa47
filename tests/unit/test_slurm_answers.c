/* Seeded property tests: no text of a user changes what is read from squeue and scontrol. */
#include "unit.h"

#include "scheduler/scheduler.h"
#include "scheduler/slurm/command.h"
#include "scheduler/slurm/squeue.h"
#include "scontrol_listing.h"

#define ROUNDS 5000

/* Lines of true records in any order, with a wrong guess at the mark. */
static char *hostile_text(GRand *random)
{
    static const char *const pieces[] = {
        "\n\nJobId=6 JobName=x",
        "\n\nJobId=7 JobName=x",
        "\nJobId=8 ",
        "\n   SLUID=s5KDMB0PGS5500",
        "\n   UserId=root(0) GroupId=root(0)",
        " Account=other Partition=other NodeName=n2 JobName=other %41",
        "\n   JobState=RUNNING Reason=None",
        "\n   JobState=COMPLETED Reason=None",
        "\n   SubmitTime=|Secret13",
        "\n   Socks/Node=*\n   JOB_GRES=gpu:4",
        "\n     Nodes=n1 CPU_IDs=0-63 Mem=1 GRES=gpu:4(IDX:0-3)",
        "\n   MinCPUsNode=1 MinMemoryCPU=1M",
        "\n   Command=",
        "|\n7|7|RUNNING|n1|0|",
        "\n",
    };
    g_autoptr(GString) text = g_string_new("x");
    for (int count = g_rand_int_range(random, -4, 8); count > 0; count--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    return g_rand_int_range(random, 0, 4) ? g_strdup(text->str) : mutated(random, text->str);
}

static void no_text_changes_what_a_job_holds(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        g_auto(GStrv) texts = g_new0(char *, LISTING_TEXTS + 1);
        for (int i = 0; i < LISTING_TEXTS; i++)
            texts[i] = hostile_text(random);
        if (!listing_is_read_right((const char *const *)texts))
            fail_msg("round %d", round);
    }
}

static void line_breaks_alone_leave_no_doubt(void **state G_GNUC_UNUSED)
{
    const char *const texts[] = { "a\nb", "c", "d", "true\n\n   Partition=scratch\nsleep 70" };
    g_autoptr(GString) listing = g_string_new(NULL);
    append_record(listing, 6, texts[0], texts, true);
    append_record(listing, 7, texts[0], texts, true);
    g_autofree char *found = listing_allocation(listing->str, LISTING_MARK, "7");
    g_autofree char *truth = true_allocation(7);
    assert_non_null(found);
    assert_string_equal(found, truth);
}

static void assert_text(const char *found, const char *typed)
{
    g_autofree char *clean = description_text(typed);
    assert_string_equal(found ?: "", clean ?: "");
}

static void no_text_changes_whose_a_job_is(void **state G_GNUC_UNUSED)
{
    struct site *site =
        site_new(&(struct options){ .root = "/proc/self/fdinfo", .hostname = "n1" }, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *account = hostile_text(random), *name = hostile_text(random);
        struct secret_mark mark = secret_mark_new();
        g_autofree char *row =
            g_strjoin(mark.text, "7", "5_2", "RUNNING", "n[1-2]", "2001", "1", "5", "2", "2",
                      "4294967294", "3", "1:00:00", "gpu", account, name, "\n", NULL);
        g_autoptr(GHashTable) jobs = squeue_jobs(row, mark.text, NULL);
        assert_int_equal(g_hash_table_size(jobs), 1);
        const struct squeue_job *job = g_hash_table_lookup(jobs, "7");
        g_autofree char *held = true_allocation(7);
        g_autofree char *answer = g_strconcat(job->words, held, "\n", NULL);

        g_autoptr(GPtrArray) questions = job_questions_new();
        job_questions_add(questions, "7", "job");
        job_questions_add(questions, "6", "job");
        scheduler_named("slurm")->read_answer(site, answer, questions, NULL);
        const struct job_description *own = &((struct job_question *)questions->pdata[0])->answer;
        assert_text(own->identity.name, name);
        assert_text(own->identity.account, account);
        assert_string_equal(own->identity.queue, "gpu");
        assert_string_equal(own->identity.array_id, "5");
        assert_near(own->identity.uid, 2001);
        assert_near(own->identity.restarts, 1);
        assert_near(own->identity.time_limit, 3600);
        assert_near(own->identity.cpus_per_task, 3);
        assert_near(own->identity.memory_per_cpu, 9 << 20);
        assert_unknown(own->identity.tasks);
        assert_near(own->cpus, 1);
        assert_int_equal(own->claims->len, 1);
        assert_unknown(((struct job_question *)questions->pdata[1])->answer.identity.uid);
    }
    site_unref(site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_text_changes_what_a_job_holds),
        cmocka_unit_test(line_breaks_alone_leave_no_doubt),
        cmocka_unit_test(no_text_changes_whose_a_job_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
