/* Advice put into job scripts. tests/system/test_apply.py gives the results to a real sbatch. */
#include "unit.h"

#include <string.h>

#include "scheduler/script/directives.h"

static GString *result;

/* The new script, or the reason why there is none. */
static const char *apply(const struct script_format *script_format, const char *text,
                         const char *options, const char *remove)
{
    g_autofree char *lines = g_strconcat(script_format->syntax->prefix, " ", options, NULL);
    g_auto(script_t) script = { 0 }, advice = { 0 };
    g_autoptr(GError) error = NULL;
    g_string_truncate(result, 0);
    assert_true(script_read(&advice, script_format->syntax, lines, NULL));
    if (script_read(&script, script_format->syntax, text, &error) &&
        script_format->apply(&script, &advice, remove, &error))
        script_write(&script, result);
    else
        g_string_assign(result, error->message);
    return result->str;
}

#define S "#SBATCH "
#define B "#BSUB "
#define P "#PBS "
#define SLURM(text, advice, right)                                                                 \
    assert_string_equal(apply(&slurm_script_format, text, advice, NULL), right)
#define LSF(text, advice, right)                                                                   \
    assert_string_equal(apply(&lsf_script_format, text, advice, NULL), right)
#define PBS(text, advice, right)                                                                   \
    assert_string_equal(apply(&openpbs_script_format, text, advice, NULL), right)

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
#define FITS HEAD "srun -c $N --mem=0 --gres=gpu:1 a\necho srun -c8\n# srun -c8\n"
    SLURM(FITS, advice, FITS);
}

/* The commands after the advice, below a header that is left out of the comparison. */
static const char *commands(const char *header, const char *advice, const char *body)
{
    g_autofree char *text = g_strconcat(S, header, "\n:\n", body, NULL);
    const char *all = apply(&slurm_script_format, text, advice, NULL), *rest = strstr(all, "\n:\n");
    return rest ? rest + strlen("\n:\n") : all;
}
#define STEPS(header, advice, body, right)                                                         \
    assert_string_equal(commands(header, advice, body), right)

static void a_step_is_found_however_it_is_written(void **state G_GNUC_UNUSED)
{
    const char *const forms[] = {
        "timeout 1h srun -c@ a",
        "while ! /usr/bin/srun -c@ a; do :; done",
        "bash -c \"srun -c@ a\"",
        "x=`srun -c@ a` y=$(srun -c@ a)",
        "SRUN=\"srun -c@\"; B=\"b\"; $SRUN -n1 -c@ a -c8",
        "A=\"\\\n  -l\n  -c@\"\nsrun $A -c@ a $B\nB='-c8'",
        "A=(\n  -l # all\n  -c @\n)\nA+=(-c@)\nsrun \"${A[@]}\" a",
        "A=-c@\nA=\"$A -c@\"\nsrun ${A} a",
        "srun -W 60 -J $(basename $(pwd)) -o `date +%F`.log -c@ a",
        "srun --container-writable ./a -c8\nsrun $PROGRAM -c8\nmysrun -c8",
        "sbatch <<-'END'\n#SBATCH -c8\nsrun -c8 a\n\tEND\nbash <<END\nsrun -c@ a\nEND\n",
    };
    g_autoptr(GRegex) number = g_regex_new("@(?!])", 0, 0, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *before = g_regex_replace(number, forms[i], -1, 0, "8", 0, NULL);
        g_autofree char *after = g_regex_replace(number, forms[i], -1, 0, "2", 0, NULL);
        STEPS("-c8", "--cpus-per-task=2", before, after);
    }
    STEPS("--mem=9G", "--mem=1G", "srun --mem=$((2 * N))G -l a", "srun -l a");
}

static void a_step_keeps_what_it_can_have(void **state G_GNUC_UNUSED)
{
    STEPS("-n4 -c4", "--cpus-per-task=2", "srun -n1 -c16 a; srun -c4 b",
          "srun -n1 -c8 a; srun -c2 b");
    STEPS("-N2 --ntasks-per-node=4 -c4", "--cpus-per-task=2", "srun -N1 -n1 -c16 a",
          "srun -N1 -n1 -c8 a");
    STEPS("-c16", "--cpus-per-task=4", "srun -n4 -c4 --cpu-bind=map_cpu:0,8 a", "srun -n4 -c1 a");
    STEPS("-c4", "--cpus-per-task=8", "srun -c4 --cpu-bind=map_cpu:0 a",
          "srun -c4 --cpu-bind=map_cpu:0 a");
    STEPS("--ntasks-per-node=8", "--ntasks=1 --cpus-per-task=1", "srun --ntasks-per-node=8 a",
          "srun --ntasks-per-node=1 a");
    STEPS("--mem=4G", "--mem=8G", "srun --mem=4G a", "srun a");
    STEPS("-n4 --mem-per-cpu=9G", "--mem-per-cpu=1G", "srun -n1 --exact a; srun -n4 b",
          "srun --mem=0 -n1 --exact a; srun -n4 b");
    STEPS("--gpus-per-node=2", "--gres=gpu:1", "srun --gpus-per-node=$SLURM_GPUS_PER_NODE a",
          "srun a");
    STEPS("--gres=gpu:4,ssd:1", "--gres=gpu:1", "srun --gres=gpu:4,ssd:1 a", "srun --gres=ssd:1 a");
}

static void steps_side_by_side_stay_so(void **state G_GNUC_UNUSED)
{
    STEPS("-n4 --mem=64G", "--mem=1G", "srun -n1 --mem 16G a &", "srun -n1 --mem=0 a &");
    STEPS("-n4 --mem=64G", "--mem=1G", "parallel 'srun -n1 --mem=512M a' ::: 1 2",
          "parallel 'srun -n1 --mem=0 a' ::: 1 2");
    STEPS("-n4 -c4", "--cpus-per-task=2", "srun -n1 -c4 a &", "srun -n1 -c2 a &");
    STEPS("-n2 --gpus=4", "--ntasks=2 --gres=gpu:2", "srun -n1 --gpus=1 a &",
          "srun -n1 --gpus=1 a &");
    STEPS("-c8 --gpus=4", "--cpus-per-task=2 --gres=gpu:2", "srun -c8 --gpus=4 a & wait",
          "srun -c2 a & wait");
    STEPS("-c16", "--cpus-per-task=4", "srun -c4 a &>log && b 2>&1", "srun -c4 a &>log && b 2>&1");
    assert_contains(commands("-c16", "--cpus-per-task=4", "srun -c4 a &"), "line 3 takes a part");
    assert_contains(commands("-n2", "--ntasks=1", "srun -n1 a &"), "job's tasks");
    assert_contains(commands("-G4", "--gres=gpu:2", "srun -G2 a &"), "job's GPUs");
}

static void a_warning_signal_comes_no_earlier_than_the_advised_time(void **state G_GNUC_UNUSED)
{
    SLURM(S "-t 1-0 --signal=B:USR1@900\n", "--time=00:15:00",
          S "-t 00:31:00 --signal=B:USR1@900\n");
    SLURM(S "--signal INT\n", "--time=00:15:00", S "--signal INT\n" S "--time=00:17:00\n");
    SLURM(S "-t 60 --signal=10@3000\n", "--time=00:15:00", S "-t 60 --signal=10@3000\n");
    LSF(B "-W 24:00 -wa USR1 -wt 1:15\n", "-W 00:15", B "-W 01:30 -wa USR1 -wt 1:15\n");
    LSF(B "-W 60 -wt 50\n", "-W 00:15", B "-W 60 -wt 50\n");
}

static void what_cannot_be_done_safely_is_refused(void **state G_GNUC_UNUSED)
{
    assert_contains(apply(&slurm_script_format, S "-c1\n" S "hetjob\n" S "-c8", "--mem=1G", NULL),
                    "heterogeneous");
    assert_contains(apply(&slurm_script_format, "\n" S "-J 'x\n", "--mem=1G", NULL), "line 2");
    assert_contains(apply(&slurm_script_format,
                          S "--gpus-per-node=2\ntrain -n ${SLURM_GPUS_PER_NODE}", "--gres=gpu:1",
                          NULL),
                    "$SLURM_GPUS_PER_NODE");
    assert_contains(commands("-G2", "--gres=gpu:1", "n=$((${#a[@]} * SLURM_GPUS-1))"),
                    "$SLURM_GPUS");
    STEPS("-G2", "--gres=gpu:1", "a ${SLURM_GPUS:-1} # $SLURM_GPUS",
          "a ${SLURM_GPUS:-1} # $SLURM_GPUS");
    assert_contains(commands("-n4 --gpus-per-task=1", "--ntasks=4 --gres=gpu:2", "srun a"),
                    "GPUs of its own");
    assert_contains(commands("-n4 -G4", "--ntasks=4 --gres=gpu:2", "srun --gpu-bind=single:1 a"),
                    "GPUs of its own");
    assert_contains(commands("-c16", "--cpus-per-task=4", "srun -n16 a"), "starts 16 tasks");
    assert_contains(commands("-n8", "--ntasks=1", "mpirun --bind-to core \\\n -np 8 a"),
                    "line 4 starts 8 MPI ranks");
    assert_contains(apply(&lsf_script_format, B "-n 8\nmpiexec.hydra -n 8 a", "-n 3", NULL),
                    "8 MPI ranks");
    LSF(B "-n 8\nmpirun a -n 8\nmpirun -np 2 b", "-n 3", B "-n 3\nmpirun a -n 8\nmpirun -np 2 b");
    assert_contains(apply(&slurm_script_format, "sbatch <<E\n" S "--mem=9G\nE\n", "--mem=1G", NULL),
                    "line 2 is in a here-document");
    assert_contains(apply(&openpbs_script_format, P "-l nodes=a+b", "-l select=1:ncpus=1", NULL),
                    "several kinds");
    assert_contains(apply(&lsf_script_format, B "-R '1*{mem>9} + 4*{mem>1}'", "-n 1", NULL),
                    "compound");
    assert_contains(apply(&openpbs_script_format, P "-l select=1:ncpus=1+1:ncpus=8",
                          "-l select=1:ncpus=1", NULL),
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
    assert_string_equal(apply(&lsf_script_format, B "-q a\n" B "-gpu num=2\n", "", "-gpu"),
                        B "-q a\n");
    LSF(B "-R rusage[mem=9000]\n" B "-R rusage[ngpus_excl_p=2]\n" B "-R rusage[scratch=10]\n",
        "-R rusage[mem=1GB/host] -gpu num=1/host",
        B "-R \"rusage[mem=1GB/host]\"\n" B "-R rusage[scratch=10]\n" B "-gpu num=1/host\n");
    assert_string_equal(apply(&lsf_script_format, "set -e\n  " B "-gpu num=2\n" B "-M 9GB\nwork\n",
                              "-M 1GB -W 00:05", "-gpu"),
                        B "-W 00:05\nset -e\n" B "-M 1GB\nwork\n");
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
    PBS("  " P "-l select=4:ncpus=1:mem=16gb:scratch=10gb\n", "-l select=1:ncpus=4:mem=1gb",
        "  " P "-l select=1:ncpus=4:mem=1gb:scratch=40gb:mpiprocs=4\n");
    PBS(P "-l nodes=2:ppn=4:skylake\n", "-l select=1:ncpus=8",
        P "-l select=1:mpiprocs=8:skylake=True:ncpus=8\n");
    PBS(P "-l ncpus=8,mem=64GB\n" P "-l jobfs=9GB\n", "-l select=1:ncpus=4:mem=1gb",
        P "-l ncpus=4,mem=1gb\n" P "-l jobfs=9GB\n");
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
        g_autofree char *once = g_strdup(apply(&slurm_script_format, text->str, advice, NULL));
        assert_string_equal(apply(&slurm_script_format, once, advice, NULL), once);
        assert_true(g_str_has_suffix(once, "\n\nwork -c 8\n"));
        for (size_t i = 0; i < G_N_ELEMENTS(theirs); i++)
            assert_int_equal(strstr(once, theirs[i]) != NULL, kept >> i & 1);
        g_auto(script_t) read = { 0 };
        assert_true(script_read(&read, slurm_script_format.syntax, once, NULL));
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
        cmocka_unit_test(a_step_is_found_however_it_is_written),
        cmocka_unit_test(a_step_keeps_what_it_can_have),
        cmocka_unit_test(steps_side_by_side_stay_so),
        cmocka_unit_test(a_warning_signal_comes_no_earlier_than_the_advised_time),
        cmocka_unit_test(what_cannot_be_done_safely_is_refused),
        cmocka_unit_test(lsf_keeps_the_rest_of_its_strings),
        cmocka_unit_test(pbs_keeps_the_rest_of_its_select),
        cmocka_unit_test(advice_is_all_that_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
