/* Which program a command runs, and whether that may use a GPU. */
#include "script_warnings.h"

#include <string.h>

/* Programs that stay on their node and leave its GPUs alone. */
#define HELPERS                                                                                    \
    "export,unset,set,cd,pushd,popd,pwd,echo,printf,date,hostname,whoami,which,env,printenv,ls,"   \
    "cat,mkdir,cp,mv,rm,ln,tar,unzip,rsync,touch,tee,grep,head,tail,sleep,wait,exit,ulimit,umask," \
    "module,ml,conda,mamba,activate,deactivate,pip,pip3,nvidia-smi,nvcc,wandb,[,[[,test,true"

/* These are usual in $(...), where they work out a name or a number. */
#define LOOK_UPS "scontrol,dirname,basename,realpath,readlink,nproc,expr,shuf,seq,mktemp"

bool gg_command_is_helper(const struct gg_command *command)
{
    if (gg_list_has("source,.,eval", command->name))
        return gg_mentions(command->source, "activate,conda,bashrc,profile,module");
    /* Some helpers can also start a program. */
    size_t next = command->assignment_count + 1;
    if (gg_span_is(command->name, "env"))
        return next == command->word_count;
    if (gg_list_has("conda,mamba,wandb", command->name) && next < command->word_count)
        return !gg_list_has("run,agent", command->words[next]);
    return !command->name.length || gg_list_has(HELPERS, command->name);
}

/* True if a $(...) or `...` in `source` starts with a program that is no helper. */
static bool substitutes_a_program(struct gg_span source)
{
    bool is_in_backquotes = false;
    while (source.length) {
        bool opens = false;
        if (gg_span_skip(&source, "`")) {
            is_in_backquotes = !is_in_backquotes;
            opens = is_in_backquotes;
        } else if (gg_span_skip(&source, "$(")) {
            opens = !gg_span_skip(&source, "(");
        } else {
            source = gg_span_from(source, 1);
        }
        if (!opens)
            continue;
        struct gg_span name = {source.at, 0};
        while (name.length < source.length && !strchr(" \t\n)`", source.at[name.length]))
            name.length++;
        if (!gg_list_has(HELPERS "," LOOK_UPS, name))
            return true;
    }
    return false;
}

bool gg_command_may_use_gpus(const struct gg_command *command)
{
    return !gg_command_is_helper(command) || substitutes_a_program(command->source);
}
