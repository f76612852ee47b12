bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions

dist_bashcompletion_DATA = completion/bash/huddlectl
dist_zshcompletion_DATA = completion/zsh/_huddlectl
