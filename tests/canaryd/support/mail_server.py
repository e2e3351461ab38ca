"""An SMTP server on loopback, which prints one line of JSON for each thing that happens.

Its arguments are `starttls`, `implicit` or `none`, and the password of the user `canaryd`. With TLS
it reads `cert.pem` and `key.pem`, and insists on a login. The first line gives its port. It refuses
the recipients `nobody@` for good and `busy@` for now.
"""

import asyncio
import email
import email.policy
import json
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

LONGEST_LIFE_SECONDS = 600
REFUSALS = {"nobody": "550 5.1.1 no such user", "busy": "451 4.3.0 try again later"}


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


class Inbox:
    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        refusal = REFUSALS.get(address.partition("@")[0])
        if refusal is None:
            envelope.rcpt_tos.append(address)
        return refusal or "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        assert envelope.original_content is not None and server.transport is not None
        mail = email.message_from_bytes(envelope.original_content, policy=email.policy.default)
        report(
            sender=envelope.mail_from,
            recipients=envelope.rcpt_tos,
            headers=[[name, str(value)] for name, value in mail.items()],
            body=mail.get_content().replace("\r\n", "\n"),
            is_encrypted=server.transport.get_extra_info("ssl_object") is not None,
            is_logged_in=bool(session.authenticated),
        )
        return "250 OK"


async def serve(security: str, password: str) -> None:
    def authenticate(
        server: SMTP, session: Session, envelope: Envelope, mechanism: str, login: LoginPassword
    ) -> AuthResult:
        report(login=login.login.decode())
        if login == (b"canaryd", password.encode()):
            return AuthResult(success=True)
        # Like a careless server, it repeats what it was given.
        refusal = f"535 5.7.8 wrong password {login.password.decode()}"
        return AuthResult(success=False, handled=False, message=refusal)

    tls = None
    if security != "none":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain("cert.pem", "key.pem")

    def session() -> SMTP:
        return SMTP(
            Inbox(),
            hostname="mail.test",
            tls_context=tls if security == "starttls" else None,
            require_starttls=security == "starttls",
            authenticator=authenticate,
            auth_required=tls is not None,
            # aiosmtpd knows only of the TLS that it has started itself.
            auth_require_tls=security == "starttls",
        )

    server = await asyncio.get_running_loop().create_server(
        session, "127.0.0.1", 0, ssl=tls if security == "implicit" else None
    )
    report(port=server.sockets[0].getsockname()[1])
    await asyncio.sleep(LONGEST_LIFE_SECONDS)


asyncio.run(serve(*sys.argv[1:]))
