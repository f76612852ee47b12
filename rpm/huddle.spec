# docs/packaging.md says how far this has been tested.

Name:           huddle
Version:        0.1.0
Release:        1%{?dist}
Summary:        Keep services that share memory on one CPU socket
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  clang
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  libpfm-devel
BuildRequires:  pkgconfig(cmocka)
BuildRequires:  pkgconfig(hwloc) >= 2.4
BuildRequires:  pkgconfig(inih) >= 49
BuildRequires:  pkgconfig(jansson) >= 2.13
BuildRequires:  pkgconfig(libbpf) >= 0.5
BuildRequires:  pkgconfig(libcurl) >= 7.61
BuildRequires:  pkgconfig(libprotobuf-c) >= 1.3
BuildRequires:  pkgconfig(libsystemd) >= 249
BuildRequires:  protobuf-c-compiler
BuildRequires:  scdoc
BuildRequires:  systemd-rpm-macros
Requires:       dbus
Requires:       libpfm
%{?systemd_ordering}

%description
When threads on different sockets write to the same memory, each write drags
a cache line across the link between them. Huddle measures that traffic for
each service that is opted in, confines a service that suffers from it to one
socket, checks that the move paid, and undoes it if not.

It needs cgroup v2, and changes nothing until a service is opted in.

%prep
%autosetup

%build
%configure --docdir=%{_docdir}/%{name} --with-systemdsystemunitdir=%{_unitdir}
%make_build

%install
%make_install
mkdir -p %{buildroot}%{_sysconfdir}/huddle/huddle.conf.d

%check
%make_build check

%post
%systemd_post huddled.service

%preun
%systemd_preun huddled.service
# Stopping the service has freed every group, unless a daemon died outside systemd.
if [ "$1" -eq 0 ] && [ -d /run/huddle ]; then
    %{_bindir}/huddlectl restore || :
fi

%postun
%systemd_postun_with_restart huddled.service

%files
%license LICENSE
%doc %{_docdir}/%{name}
%dir %{_sysconfdir}/huddle
%dir %{_sysconfdir}/huddle/huddle.conf.d
%config(noreplace) %{_sysconfdir}/huddle/huddle.conf
%{_bindir}/huddlectl
%{_sbindir}/huddled
%{_libexecdir}/huddle
%{_unitdir}/huddled.service
%{_unitdir}/huddle-scrape.socket
%{_unitdir}/huddle-scrape@.service
%{_datadir}/huddle
%{_datadir}/dbus-1/system.d/org.huddle.Huddle1.conf
%{_datadir}/bash-completion/completions/huddlectl
%{_datadir}/zsh/site-functions/_huddlectl
%{_mandir}/man1/huddlectl.1*
%{_mandir}/man5/*.5*
%{_mandir}/man8/huddled.8*
