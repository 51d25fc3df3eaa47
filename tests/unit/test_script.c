/* Advice put into job scripts. tests/system/test_apply.py gives the results to a real sbatch. */
#include "unit.h"

#include <string.h>

#include "scheduler/dialect.h"

static GString *result;

/* The new script, or the reason why there is none. */
static const char *apply(const struct dialect *dialect, const char *text, const char *options,
                         const char *remove)
{
    g_autofree char *lines = g_strconcat(dialect->syntax->prefix, " ", options, NULL);
    g_auto(script_t) script = { 0 }, advice = { 0 };
    g_autoptr(GError) error = NULL;
    g_string_truncate(result, 0);
    assert_true(script_read(&advice, dialect->syntax, lines, NULL));
    if (script_read(&script, dialect->syntax, text, &error) &&
        dialect->apply(&script, &advice, remove, &error))
        script_write(&script, result);
    else
        g_string_assign(result, error->message);
    return result->str;
}

#define S "#SBATCH "
#define B "#BSUB "
#define P "#PBS "
#define SLURM(text, advice, right)                                                                 \
    assert_string_equal(apply(&slurm_dialect, text, advice, NULL), right)
#define LSF(text, advice, right) assert_string_equal(apply(&lsf_dialect, text, advice, NULL), right)
#define PBS(text, advice, right)                                                                   \
    assert_string_equal(apply(&openpbs_dialect, text, advice, NULL), right)

static void every_spelling_gives_way(void **state G_GNUC_UNUSED)
{
    const char *const gpus[] = { "--gpus-per-node=2",
                                 "--gpus-per-node 2",
                                 "--gpus=2",
                                 "-G2",
                                 "-G 2",
                                 "--gpus-per-t=1",
                                 "--gpus-per-socket='1'",
                                 "--tres-per-task=gres/gpu=1",
                                 "--gres gpu --gres=gpu:2 --gpu-bind=closest" };
    for (size_t i = 0; i < G_N_ELEMENTS(gpus); i++) {
        g_autofree char *text = g_strdup_printf("#!/bin/sh\n" S "%s\nwork\n", gpus[i]);
        SLURM(text, "--gres=gpu:0", "#!/bin/sh\n" S "--gres=gpu:0\nwork\n");
    }
    SLURM(S "-c8\n" S "--cpus-per-t 8 # threads\n", "--cpus-per-task=2",
          S "--cpus-per-t 2 # threads\n");
    SLURM(S "-Hc8 -t \"1-0\"", "--cpus-per-task=2 --time=00:05:00", S "-Hc2 -t \"00:05:00\"");
    SLURM(S "-Hc8\n" S "-c 4\n", "--cpus-per-task=2", S "-H\n" S "-c 2\n");
    SLURM(S "--mem-per-gpu=8G -J x --cpus-per-gpu=4 --mincpus=8 --exclusive\n",
          "--mem=1G --cpus-per-task=1", S "-J x\n" S "--cpus-per-task=1\n" S "--mem=1G\n");
    SLURM(S "-N2 -w n[1-2] --ntasks-per-node=8\n", "--nodes=1 --ntasks=1",
          S "-N1\n" S "--ntasks=1\n");
    SLURM(S "--time-min=1:00:00 -t 600\n", "--time=00:30:00", S "-t 00:30:00\n");
    SLURM(S "--mem\n" S "9G\n", "--mem-per-cpu=1G", S "--mem-per-cpu=1G\n");
}

static void what_does_not_conflict_stays(void **state G_GNUC_UNUSED)
{
    SLURM(S "--gres=scratch:10,gpu:a100:4\n", "--gres=gpu:1", S "--gres=gpu:a100:1,scratch:10\n");
    SLURM(S "--gpus=a100:4 --gpu-bind=closest\n", "--gres=gpu:1",
          S "--gpu-bind=closest\n" S "--gres=gpu:a100:1\n");
    SLURM(S "--gres=gpu:a100:1\n", "--gres=gpu:1g.10gb:1", S "--gres=gpu:1g.10gb:1\n");
    SLURM(S "--ntasks-per-node=2 --exclusive=user\n", "--nodes=2 --ntasks=4 --cpus-per-task=1",
          S "--ntasks-per-node=2 --exclusive=user\n" S "--nodes=2\n" S "--ntasks=4\n" S
            "--cpus-per-task=1\n");
#define OTHERS                                                                                     \
    "#" S "--mem=9G\n " S "--mem=9G\n" S                                                           \
    "--comment --mem=9G -J '--mem 9G' --mem-bind=local --time-min=5"
    SLURM(OTHERS "\r\nwork\r\n" S "--mem=9G", "--mem=1G",
          OTHERS "\r\n" S "--mem=1G\nwork\r\n" S "--mem=9G");
    SLURM("#!/bin/sh\r\nwork", "--mem=1G", "#!/bin/sh\r\n" S "--mem=1G\r\nwork");
    SLURM("work", "--mem=1G", S "--mem=1G\nwork");
}

static void a_step_fits_into_the_new_job(void **state G_GNUC_UNUSED)
{
    const char *advice = "--cpus-per-task=2 --mem=1G --gres=gpu:1";
#define HEAD S "--cpus-per-task=2 --mem=1G --gres=gpu:1\n"
    SLURM(HEAD "a; time srun -c8 --mem 4G \\\n  --gpus-per-task=2 -l prog -c8 >log\n", advice,
          HEAD "a; time srun -c2 \\\n  -l prog -c8 >log\n");
    SLURM(HEAD "srun \\\n --mem=4G \\\n --gres=gpu:4 prog\n", advice, HEAD "srun \\\n \\\n prog\n");
#define FITS HEAD "srun -c $N --mem=512M --gres=gpu:1 a\necho srun -c8\n# srun -c8\n"
    SLURM(FITS, advice, FITS);
}

static void what_cannot_be_done_safely_is_refused(void **state G_GNUC_UNUSED)
{
    assert_contains(apply(&slurm_dialect, S "-c1\n" S "hetjob\n" S "-c8", "--mem=1G", NULL),
                    "heterogeneous");
    assert_contains(apply(&slurm_dialect, "\n" S "-J 'x\n", "--mem=1G", NULL), "line 2");
    assert_contains(apply(&slurm_dialect, S "--gpus-per-node=2\ntrain -n ${SLURM_GPUS_PER_NODE}",
                          "--gres=gpu:1", NULL),
                    "$SLURM_GPUS_PER_NODE");
    assert_contains(apply(&lsf_dialect, B "-R '1*{mem>9} + 4*{mem>1}'", "-n 1", NULL), "compound");
    assert_contains(
        apply(&openpbs_dialect, P "-l select=1:ncpus=1+1:ncpus=8", "-l select=1:ncpus=1", NULL),
        "several kinds");
}

static void lsf_keeps_the_rest_of_its_strings(void **state G_GNUC_UNUSED)
{
    LSF(B "-n 8,16 -We 10 -W 600\n" B "-R 'select[x] rusage[mem=9000:tmp=5] span[ptile=4]'\n",
        "-n 4 -W 01:30 -M 1GB -R rusage[mem=1GB/host] -R span[hosts=1]",
        B "-n 4 -We 10 -W 01:30\n" B "-R \"select[x] rusage[mem=1GB/host:tmp=5] span[hosts=1]\"\n" B
          "-M 1GB\n");
    LSF(B "-R\"affinity[thread(8,exclusive=(core,alljobs))*2:cpubind=core]\"\n",
        "-R affinity[core(4)]",
        B "-R\"affinity[thread(4,exclusive=(core,alljobs)):cpubind=core]\"\n");
    LSF(B "-gpu \"mode=shared:num=2/task\" -R rusage[ngpus_physical=2]\n", "-gpu num=1/host",
        B "-gpu \"mode=shared:num=1/host\"\n");
    LSF(B "-gpu -\n", "-gpu num=1/host:mig=2", B "-gpu num=1/host:mig=2\n");
    assert_string_equal(apply(&lsf_dialect, B "-q a\n" B "-gpu num=2\n", "", "-gpu"), B "-q a\n");
}

static void pbs_keeps_the_rest_of_its_select(void **state G_GNUC_UNUSED)
{
    PBS(P "-l select=1:ncpus=16:mpiprocs=2:ompthreads=8:mem=64gb:host=a,walltime=9:00:00 -N x\n",
        "-l select=1:ncpus=4:mem=6gb -l walltime=01:30:00",
        P "-l select=1:ncpus=4:mpiprocs=2:ompthreads=2:mem=6gb:host=a,walltime=01:30:00 -N x\n");
    PBS(P "-lselect=2:ncpus=2:mpiprocs=2:ngpus=1\n", "-l select=1:ncpus=4:mem=6gb",
        P "-lselect=1:ncpus=4:mpiprocs=4:ngpus=2:mem=6gb\n");
    PBS(P "-l nodes=1:ppn=8:gpus=2\n" P "-l mem=9gb,place=free\n", "-l select=1:ncpus=8:ngpus=0",
        P "-l place=free\n" P "-l select=1:mpiprocs=8:ngpus=0:ncpus=8\n");
}

/* Whatever options a script has, in whatever order and lines: the result says what the advice does,
 * keeps all others, and is not changed by the same advice again. */
static void advice_is_all_that_changes(void **state G_GNUC_UNUSED)
{
    const char *const ours[] = { "-c 8",
                                 "-c8",
                                 "--cpus-per-gpu=2",
                                 "--mem=9G",
                                 "--mem-per-cpu 1G",
                                 "--mem-per-gpu=\"4G\"",
                                 "-G 4",
                                 "--gpus-per-node=2",
                                 "--gres=gpu:2",
                                 "-t 1-0",
                                 "--time=10" };
    const char *const theirs[] = { "-J 'a # b'", "--mail-type END", "-p gpu", "--hold",
                                   "-o%j.out" };
    const char *advice = "--cpus-per-task=2 --mem=1G --gres=gpu:1 --time=00:05:00";
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new("#!/bin/sh\n#SBATCH");
        unsigned kept = 0;
        for (int i = g_rand_int_range(random, 1, 9); i > 0; i--) {
            int n = g_rand_int_range(random, 0, G_N_ELEMENTS(ours) + G_N_ELEMENTS(theirs));
            int other = n - (int)G_N_ELEMENTS(ours);
            kept |= other >= 0 ? 1U << other : 0;
            g_string_append_printf(text, " %s%s", other >= 0 ? theirs[other] : ours[n],
                                   i > 1 && g_rand_boolean(random) ? "\n#SBATCH" : "");
        }
        g_string_append(text, "\n\nwork -c 8\n");
        g_autofree char *once = g_strdup(apply(&slurm_dialect, text->str, advice, NULL));
        assert_string_equal(apply(&slurm_dialect, once, advice, NULL), once);
        assert_true(g_str_has_suffix(once, "\n\nwork -c 8\n"));
        for (size_t i = 0; i < G_N_ELEMENTS(theirs); i++)
            assert_int_equal(strstr(once, theirs[i]) != NULL, kept >> i & 1);
        g_auto(script_t) read = { 0 };
        assert_true(script_read(&read, slurm_dialect.syntax, once, NULL));
        assert_int_equal(read.options->len, 4);
        assert_string_equal(script_value(&read, "--cpus-per-task"), "2");
        assert_string_equal(script_value(&read, "--mem"), "1G");
        assert_string_equal(script_value(&read, "--gres"), "gpu:1");
        assert_string_equal(script_value(&read, "--time"), "00:05:00");
    }
}

int main(void)
{
    result = g_string_new(NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_way),
        cmocka_unit_test(what_does_not_conflict_stays),
        cmocka_unit_test(a_step_fits_into_the_new_job),
        cmocka_unit_test(what_cannot_be_done_safely_is_refused),
        cmocka_unit_test(lsf_keeps_the_rest_of_its_strings),
        cmocka_unit_test(pbs_keeps_the_rest_of_its_select),
        cmocka_unit_test(advice_is_all_that_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
